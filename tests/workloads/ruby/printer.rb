# For tests/bench/interpreters.py, which describes its protocol. Its stacks are varied, and about 70 deep.
require "pp"

DATA_SET = Array.new(12) { |id| { id: id, name: "item #{id}", prices: { net: id * 1.5, tags: %i[new sale] } } }

def work(steps)
  steps.times { 4.times { PP.pp(DATA_SET, +"", 40) } }
end

def work_in_children(steps, count)
  count.times do
    fork do
      work(steps)
      $done.syswrite(".")
      $alive.close
      $parents_end.read
      exit!(0)
    end
  end
  $finished.read(count)
end

workers = Integer(ARGV[0])
$finished, $done = IO.pipe
$parents_end, $alive = IO.pipe
$stdout.sync = true
puts "ready"
while (request = $stdin.gets)
  workers.positive? ? work_in_children(request.to_i, workers) : work(request.to_i)
  puts "ready"
end
