export function run(job) {
  job();
}
