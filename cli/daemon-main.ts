#!/usr/bin/env node
// The program of the daemon's image: `bootc-rollout` with no other command than `daemon`.
import { CommanderError } from 'commander';
import { plainLines } from '../model/text/plain.js';
import { messageOf } from '../model/text/text.js';
import { defineDaemon, emptyProgram } from './empty-program.js';
import { EXIT } from './exit-codes.js';

const { program, define } = emptyProgram();
defineDaemon(define);
program.showHelpAfterError('This image holds only the daemon. The other commands are in the full image.');

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.badInput;
  } else {
    console.error(`error: ${plainLines(messageOf(error))}`);
    process.exitCode = EXIT.failed;
  }
});
