/** What one person thought of a run. */
export type Feedback = {
  /** From 0, the worst, to 1, the best. A thumb down is 0, and a thumb up is 1. */
  score: number;
  /** What they wrote. */
  comment?: string;
  /** Who gave it. Unset if nobody was named and the run has no user. */
  by?: string;
  /** When it was given or last changed, in milliseconds since 1970. */
  at: number;
};

/** The options of `run.feedback()`. */
export type FeedbackOptions = {
  /** From 0, the worst, to 1, the best. `null` takes this person's feedback back. */
  score: number | null;
  /** Text of up to 10,000 characters. */
  comment?: string;
  /** Who gives it. Default: the run's user. */
  by?: string;
};

/** The lowest score that counts as positive. */
export const POSITIVE_FROM = 0.5;
export const MAX_COMMENT = 10_000;

export const FEEDBACK_KINDS = ['positive', 'negative', 'any'] as const;

/** `positive` is a score of 0.5 or more, and `negative` is a lower one. */
export type FeedbackKind = (typeof FEEDBACK_KINDS)[number];
