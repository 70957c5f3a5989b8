require "erb"
require "json"

class Catalog
  Product = Struct.new(:id, :name, :cents)
  PAGE = ERB.new("<% rows.each do |row| %><li><%= ERB::Util.h(row) %></li><% end %>")

  def call(env)
    products = search(stock, Rack::Request.new(env).params.fetch("q", ""))
    rows = ranked(products).map { |product| describe(product) }
    [200, { "content-type" => "text/html" }, [render(rows), export(products)]]
  end

  def stock
    Array.new(300) { |id| Product.new(id, "item <#{id * 7919 % 1000}>", id * 37 % 5000) }
  end

  def search(products, word)
    products.select { |product| product.name.match?(/#{Regexp.escape(word)}/i) }
  end

  def ranked(products)
    products.sort_by { |product| [price_with_tax(product), product.name] }
  end

  def price_with_tax(product)
    (product.cents * 1.19).round
  end

  def describe(product)
    format("%s costs %.2f", product.name.capitalize, price_with_tax(product) / 100.0)
  end

  def render(rows)
    PAGE.result(binding)
  end

  def export(products)
    JSON.parse(JSON.generate(products.map(&:to_h))).size.to_s
  end
end
