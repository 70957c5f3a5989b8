load File.expand_path("shop.rb", __dir__)
