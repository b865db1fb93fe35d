/** A workflow task from start to end, in the words of `kindsIn`. */
export const TASK = 'TaskScheduled TaskStarted TaskCompleted';

/** The kinds of a history's events on one line, such as "Started TaskScheduled TaskStarted". */
export const kindsIn = (events) =>
  events.map((event) => event.attributes.replace(/^workflow(Execution)?|EventAttributes$/g, '')).join(' ');
