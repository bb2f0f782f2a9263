// The last moment of the process. The runners still report, and set the exit code, in their own
// listeners, so it comes after those.
"use strict";

const actions = [];

function act(code) {
  for (const action of actions.splice(0)) {
    action(Number(process.exitCode === undefined ? code : process.exitCode));
  }
}

// This is done as the probe starts. A package such as signal-exit keeps these two functions as it
// finds them when it loads, and puts them back later.
const { emit, reallyExit } = process;
process.emit = function (event, ...values) {
  const answer = emit.call(this, event, ...values);
  if (event === "exit") act(values[0]);
  return answer;
};
// A listener that calls `process.exit` does not return.
process.reallyExit = function (code) {
  act(code);
  return reallyExit.call(this, code);
};

module.exports = { afterExitListeners: (action) => actions.push(action) };
