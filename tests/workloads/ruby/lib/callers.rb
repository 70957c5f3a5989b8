module Billing
  class Checkout
    def pay(ms)
      Native.call_back(ms) { Cart.new.total(ms) }
    end

    def self.preview(ms)
      Native.call_back(ms) { Cart.new.total(ms) }
    end
  end
end

module Mailer
  # The match puts the holder of $~ where the frame keeps its method.
  def remind(ms)
    Native.call_back(ms) { Cart.new.total(ms) } if "reminder" =~ /mind/
  end
end
