export * from '#http';
