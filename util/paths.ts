/** Hidden files and installed packages are not the project's own prompts or skills. */
export function isSkipped(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}
