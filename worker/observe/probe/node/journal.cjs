// This process's file of events. The worker's journal.rs lists them.
"use strict";

// Taken now, because tests replace parts of `fs`.
const { openSync, writeSync } = require("fs");
const path = require("path");
const settings = require("./settings.cjs");

const stem = `node-${process.pid}-${process.hrtime().join("-")}`;
let file = null;

function write(...fields) {
  const line = fields.map((field) => String(field).replace(/[\t\r\n]/g, " ")).join("\t");
  try {
    if (file === null) file = openSync(path.join(settings.one("journals"), `${stem}.journal`), "a");
    writeSync(file, `${line}\n`);
  } catch (error) {
    // The check must go on. The worker sees that the journal has no end.
  }
}

module.exports = { write };
