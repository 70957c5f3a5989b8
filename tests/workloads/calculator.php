<?php
// For tests/bench/interpreters.py, which describes its protocol. Its stacks are varied, and about 30 deep.

namespace Calculator;

class Parser
{
    private array $tokens;
    private int $next = 0;

    public function __construct(string $text)
    {
        \preg_match_all('/\w+|\S/', $text, $matches);
        $this->tokens = $matches[0];
    }

    private function take(string ...$choices): ?string
    {
        return \in_array($this->tokens[$this->next] ?? '', $choices, true) ? $this->tokens[$this->next++] : null;
    }

    public function sum(): float
    {
        for ($value = $this->product(); $sign = $this->take('+', '-');) {
            $value += $sign === '+' ? $this->product() : -$this->product();
        }
        return $value;
    }

    private function product(): float
    {
        for ($value = $this->negation(); $this->take('*');) {
            $value *= $this->negation();
        }
        return $value;
    }

    private function negation(): float
    {
        return $this->take('-') ? -$this->negation() : $this->operand();
    }

    private function operand(): float
    {
        if (!$this->take('(')) {
            return (float) $this->tokens[$this->next++];
        }
        $value = $this->sum();
        $this->take(')');
        return $value;
    }
}

function expression(int $depth): string
{
    return $depth === 0 ? '1 - 2 * -3' : '(' . expression($depth - 1) . ') * 2 + (' . expression($depth - 1) . ')';
}

function work(int $steps): void
{
    for ($text = expression(6); $steps > 0; $steps--) {
        \array_map(fn ($text) => (new Parser($text))->sum(), \array_fill(0, 10, $text));
    }
}

function work_in_children(int $steps, int $count, $parents_end, $childrens_end): void
{
    for ($i = 0; $i < $count; $i++) {
        if (\pcntl_fork() === 0) {
            \fclose($parents_end);
            work($steps);
            \fwrite($childrens_end, '.');
            \fread($childrens_end, 1);
            exit;
        }
    }
    for ($i = 0; $i < $count; $i++) {
        \fread($parents_end, 1);
    }
}

\ini_set('default_socket_timeout', '-1');
$ends = \stream_socket_pair(\STREAM_PF_UNIX, \STREAM_SOCK_STREAM, 0);
for (print "ready\n"; $steps = (int) \fgets(\STDIN); print "ready\n") {
    if ($argv[1] > 0) {
        work_in_children($steps, (int) $argv[1], ...$ends);
    } else {
        work($steps);
    }
}
