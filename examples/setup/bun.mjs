// Node treats a rejection that nobody handles as an uncaught error. Bun has to be told to.
process.on('unhandledRejection', (error) => {
  if (process.listenerCount('unhandledRejection') === 1) throw error;
});
