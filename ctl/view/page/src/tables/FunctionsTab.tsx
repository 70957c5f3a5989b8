export function FunctionsTab() {
  return null;
}
