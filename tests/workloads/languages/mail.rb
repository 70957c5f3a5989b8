class Mail
  def render
    size = 0
    size += 1 while size < 100_000
  end
end

Mail.new.render while true
