export function CallersTab() {
  return null;
}
