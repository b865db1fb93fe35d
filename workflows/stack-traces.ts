// The SDK formats a stack trace for every promise, in case someone asks for the call stack. With the default of ten
// frames that is a third of the workflows' CPU time. Three still show where an error was thrown.
Error.stackTraceLimit = 3;

export {};
