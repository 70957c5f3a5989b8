export function LinesTab() {
  return null;
}
