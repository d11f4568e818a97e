export * from '#workflow';
