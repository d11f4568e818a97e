/** Settles as `work` does, or rejects with the signal's reason `grace` milliseconds after it aborts. */
export function orAbort<T>(work: Promise<T>, signal: AbortSignal, grace = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = () => void setTimeout(() => reject(signal.reason), grace);
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    work
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', giveUp))
      .catch(reject);
  });
}

/** `AbortSignal.any`, for signals of which some may be unset. */
export function anyOf(...signals: (AbortSignal | null | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal != null));
}
