# Lives for about 100 ms.
require_relative "app/models/cart"

Cart.new.total(90)
