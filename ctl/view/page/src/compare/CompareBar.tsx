export function CompareBar() {
  return null;
}
