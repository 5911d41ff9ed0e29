// Keeps a fast line from making the page fetch or redraw for every board.

/** Wrap a job so that calls made while it runs, or in the pause after it, become one more run. */
export function oneAtATime(job, pauseMilliseconds = 0) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await job();
        await new Promise((resume) => setTimeout(resume, pauseMilliseconds));
      }
    } finally {
      running = false;
    }
  };
}
