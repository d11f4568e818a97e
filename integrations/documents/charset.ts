/** The encoding that a Content-Type header names, if it names one. */
export const charsetIn = (type: string) => /charset="?([\w-]+)/i.exec(type)?.[1];
