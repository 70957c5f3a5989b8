class Cart
  # Uses that much of this thread's CPU time.
  def total(ms)
    deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + ms / 1000.0
    add_up while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
  end

  def add_up
    count = 0 # first line of add_up
    count += 1 while count < 20_000 # loop of add_up
  end
end
