class Cart
  LONGEST_STEP_MS = 5 # as in workload.h

  # Uses that much of this thread's CPU time.
  def total(ms)
    now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :float_millisecond)
    while ms > 0
      add_up
      before = now
      now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :float_millisecond)
      ms -= now - before < LONGEST_STEP_MS ? now - before : LONGEST_STEP_MS
    end
  end

  def add_up
    count = 0 # first line of add_up
    count += 1 while count < 20_000 # loop of add_up
  end
end
