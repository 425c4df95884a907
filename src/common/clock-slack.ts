/**
 * Start times are cut to whole milliseconds and end times are not, so spans that follow or hold one another can seem not
 * to. Every comparison of two spans' times allows this much.
 */
export const SLACK_MS = 5;
