"""No source path and no command line makes the daemon crash."""

from harness import fuzz

SEEDS = (
    b"/srv/shop/releases/20261231/app/views.py",
    b"<internal:/usr/lib/ruby/gems/3.1.0/gems/rack-3.1.8/lib/../lib/rack.rb>",
    b"/a" * 3000 + b".php",
    b"python3.13t\0-uX\0dev\0-m\0http.server\0",
    b"ruby-3.1\0--yjit\0-W:no\0-Ilib\0a.rb\0",
)


def test_paths_and_command_lines_survive_fuzzing(tmp_path):
    for number, seed in enumerate(SEEDS):
        (tmp_path / str(number)).write_bytes(seed)
    fuzz.run("appearance", tmp_path)
