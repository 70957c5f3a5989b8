KEPT = []

def remember(mebibytes)
  (mebibytes * 64).times { KEPT << "x" * 16_384 }
end

$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  remember(line.to_i)
  puts "ready"
end
