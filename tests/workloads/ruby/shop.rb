# Speaks the protocol of workload.h. Each request runs the next of the methods of Shop that the arguments name.
require_relative "native"
require_relative "app/models/cart"
require_relative "lib/callers"

class Shop
  include Mailer

  def initialize
    @cart = Cart.new
  end

  def shares(ms)
    Array.new(3) { Thread.new { take_turns(ms / 3.0) } }.each(&:join)
  end

  def take_turns(ms)
    Billing::Checkout.new.pay(0.6 * ms)
    Billing::Checkout.preview(0.3 * ms)
    remind(0.1 * ms)
  end

  def forked(ms)
    Process.wait(fork { 1.then { in_child(@cart, ms) } })
  end

  def enumerator(ms)
    numbers = Enumerator.new { |yielder| loop { yielder << @cart.total(ms / 10.0) } }
    10.times { numbers.next }
  end

  def fibers(ms)
    outer = Fiber.new { Fiber.new { in_fiber(ms) }.resume }
    outer.resume
  end

  def in_fiber(ms)
    Native.call_back(ms) { @cart.total(ms) }
  end

  def exceptions(ms)
    10.times { recover(ms / 10.0) }
  end

  def recover(ms)
    Native.call_back(ms) { raise "declined" }
  rescue RuntimeError
    @cart.total(ms)
  end

  def recursion(ms)
    descend(500, ms)
  end

  def descend(depth, ms)
    depth == 1 ? @cart.total(ms) : descend(depth - 1, ms)
  end

  def native_recursion(ms)
    bounce(250, ms)
  end

  def bounce(depth, ms)
    Native.call_back(ms) { depth == 1 ? @cart.total(ms) : bounce(depth - 1, ms) }
  end

  def c_from_c(ms)
    Native.call_each([1]) { @cart.total(ms) }
  end

  def unlocked(ms)
    other = Thread.new { Native.spin_unlocked(ms / 2) }
    @cart.total(ms / 2)
    other.join
  end

  def anonymous(ms)
    cart = @cart
    Class.new { def sum(cart, ms) cart.total(ms) end }.new.sum(cart, ms)
  end

  def lines(ms)
    @cart.total(0.75 * ms) # three quarters
    far(0.25 * ms) # one quarter
  end

  # Its call, on line 1302, lies in the third block of Ruby's index of lines.
  class_eval("def far(ms)\n#{"@filler = 1\n" * 301}@cart.total(ms)\n@filler = 2\nend", "far.rb", 1000)

  # Each plugin is like the last but for its names, and comes once that is freed.
  def reload(ms)
    (10..49).each do |number|
      load_plugin(number, ms / 80.0)
      GC.start
    end
  end

  def load_plugin(number, ms)
    code = "class Plugin#{number}; def run(ms) Cart.new.total(ms) end; new.run(#{ms}); Cart.new.total(#{ms}) end"
    RubyVM::InstructionSequence.compile(code, "plugin#{number}.rb").eval
    Object.send(:remove_const, "Plugin#{number}")
  end

  def compaction(ms)
    4.times do
      RUBY_VERSION < "3" ? GC.start : GC.verify_compaction_references(**MOVE_EVERYTHING)
      Billing::Checkout.new.pay(ms / 4.0)
    end
  end

  MOVE_EVERYTHING = { (RUBY_VERSION < "3.2" ? :double_heap : :expand_heap) => true, toward: :empty }.freeze

  def huge_name(ms)
    name = "x" * 250_000
    instance_eval("def #{name}(ms) @cart.total(ms) end")
    public_send(name, ms)
  end

  def nap(ms)
    sleep(ms / 1000.0)
  end
end

def in_child(cart, ms)
  cart.total(ms)
end

shop = Shop.new
$stdout.sync = true
puts "ready"
while (request = $stdin.gets)
  shop.public_send(ARGV.shift, request.to_i)
  puts "ready"
end
