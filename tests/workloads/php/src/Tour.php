<?php
// Each method reaches Cart::total by another feature of the language.

namespace App;

function inner(float $ms): \Generator
{
    yield 0;
    yield Cart::total($ms);
}

function middle(float $ms): \Generator
{
    yield from inner($ms);
}

function outer(float $ms): \Generator
{
    yield from middle($ms);
}

function descend(int $depth, float $ms): int
{
    return 1 + ($depth > 1 ? descend($depth - 1, $ms) : Cart::total($ms));
}

function descend_natively(int $depth, float $ms): array
{
    $map = 'array_map';
    return $depth > 1 ? $map('App\descend_natively', [$depth - 1], [$ms]) : [Cart::total($ms)];
}

function delegate(int $depth, float $ms): \Generator
{
    yield 0;
    yield from $depth > 1 ? delegate($depth - 1, $ms) : [Cart::total($ms)];
}

function fail(): void
{
    throw new \RuntimeException('out of stock');
}

function task(float $ms): void
{
    Cart::total($ms / 2);
    \Fiber::suspend();
    Cart::total($ms / 2);
}

class Guard
{
    public $depth, $ms;

    public function __construct(int $depth, float $ms)
    {
        [$this->depth, $this->ms] = [$depth, $ms];
    }

    public function __destruct()
    {
        $inner = $this->depth > 1 ? new Guard($this->depth - 1, $this->ms) : Cart::total($this->ms);
    }
}

class Tour
{
    public function generators(float $ms): void
    {
        foreach (outer($ms) as $_) {
        }
    }

    public function delegation(float $ms): void
    {
        foreach (delegate(100, $ms) as $_) {
        }
    }

    public function fibers(float $ms): void
    {
        if (\PHP_VERSION_ID >= 80100) {
            $fiber = new \Fiber('App\task');
            $fiber->start($ms);
            $fiber->resume();
        }
    }

    public function exceptions(float $ms): void
    {
        for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
            for ($i = 0; $i < 1000; $i++) {
                try {
                    fail();
                } catch (\RuntimeException $_) {
                }
            }
        }
        try {
            fail();
        } catch (\RuntimeException $_) {
            Cart::total($ms);
        }
    }

    public function recursion(float $ms): void
    {
        descend(500, $ms);
        descend_natively(20, $ms);
    }

    public function destructors(float $ms): void
    {
        new Guard(3, $ms);
    }

    public function anonymous(float $ms): void
    {
        $object = new class {
            public function __call(string $name, array $arguments)
            {
                eval('App\Cart::total($arguments[0]);');
            }
        };
        $object->{'hunter' . 2}($ms / 2);
        \Closure::fromCallable([$object, 'hunter' . 2])($ms / 2);
    }

    // From 8.4 such a call has no frame.
    public function frameless(float $ms): void
    {
        $numbers = \range(1, 100000);
        for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
            \in_array($end, $numbers);
        }
    }

    public function patterns(float $ms): void
    {
        $text = \str_repeat('some words, ', 200);
        for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
            for ($i = 0; $i < 20; $i++) {
                \preg_match_all('/\w+/', $text);
            }
        }
    }

    public function lines(float $ms): int
    {
        $sum = 0;
        for ($end = cpu_ms() + 0.75 * $ms; cpu_ms() < $end;) {
            for ($i = 0; $i < 90000; $i++) { $sum = ($sum * 31 + $i) % 65521; } // three quarters
        }
        for ($end = cpu_ms() + 0.25 * $ms; cpu_ms() < $end;) {
            for ($i = 0; $i < 90000; $i++) { $sum = ($sum * 31 + $i) % 65521; } // one quarter
        }
        return $sum;
    }
}
