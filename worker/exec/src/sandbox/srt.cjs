// Starts one command through sandbox-runtime, as its `srt` program would. That program cannot open
// the network to every host, which `refresh` and a check with "network": true need.
const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");

const isWindows = process.platform === "win32";

function quoted(word) {
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}

async function main() {
  const { library, settings, hasNetwork, words } = JSON.parse(readFileSync("srt.json", "utf8"));
  const { SandboxManager, VENDORED_SRT_WIN_EXE } = await import(pathToFileURL(library));
  if (isWindows) {
    settings.windows = { srtWin: { path: VENDORED_SRT_WIN_EXE } };
  }
  // Its proxy asks this about each host.
  await SandboxManager.initialize(settings, async () => hasNetwork);
  // On Windows our program stands in for the shell, so that cmd.exe reads no path.
  const { argv, env } = isWindows
    ? await SandboxManager.wrapWithSandboxArgv(words.at(-1), { exe: words[0], args: words.slice(1, -1) })
    : await SandboxManager.wrapWithSandboxArgv(words.map(quoted).join(" "));
  const code = await new Promise((resolve, reject) => {
    spawn(argv[0], argv.slice(1), { stdio: "inherit", env }).on("exit", resolve).on("error", reject);
  });
  await SandboxManager.reset();
  return code ?? 1;
}

main().then(process.exit, (error) => {
  console.error(error.message);
  process.exit(1);
});
