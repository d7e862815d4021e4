// Readings of a receipt that several cards share.

export const isFinished = (receipt) => !["Pending", "Running"].includes(receipt.phase);

/** Whether a runtime was started. A workflow whose steps differ has digests only in its steps. */
export const wasStarted = (receipt) => [receipt, ...(receipt.steps ?? [])].some((part) => part.recorded.digest);

export const secondsTaken = ({ startedAt, finishedAt }) =>
  finishedAt ? (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000 : null;
