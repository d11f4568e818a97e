export * from '#toolkits';
