# A Rack application. /reload replaces its code, as Rails does in development.
require "rack"

CODE = File.expand_path("app/catalog.rb", __dir__)
load CODE

map "/reload" do
  run(lambda do |_|
    Object.send(:remove_const, :Catalog)
    load CODE
    GC.start
    [200, {}, [Process.pid.to_s]]
  end)
end

use Rack::ContentLength
use Rack::ETag
use Rack::Deflater
run ->(env) { Catalog.new.call(env) }
