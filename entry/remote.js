export * from '#remote';
