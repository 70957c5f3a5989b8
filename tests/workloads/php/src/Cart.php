<?php
// Three callers share one callee, each through another native function that calls back.

namespace App;

const LONGEST_STEP_MS = 5; // as in workload.h

function cpu_ms(): float
{
    static $counted = 0.0, $before = 0.0;
    $usage = \getrusage();
    $now = 1e3 * ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'])
        + 1e-3 * ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']);
    $counted += $now - $before < LONGEST_STEP_MS ? $now - $before : LONGEST_STEP_MS;
    $before = $now;
    return $counted;
}

class Cart
{
    public static function total(float $ms): int
    {
        $sum = 0;
        for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
            for ($i = 0; $i < 20000; $i++) {
                $sum = ($sum * 31 + $i) % 65521;
            }
        }
        return $sum;
    }

    public function sort(float $ms): void
    {
        $items = [$ms, $ms];
        \usort($items, [self::class, 'compare']);
    }

    public static function compare(float $ms): int
    {
        return self::total($ms);
    }

    public function price(float $ms): void
    {
        $map = 'array_map';
        $map(function (float $ms): int {
            return self::total($ms);
        }, [$ms]);
    }

    public function import(float $ms): void
    {
        $parser = \xml_parser_create();
        \xml_set_character_data_handler($parser, [$this, 'read']);
        \xml_parse($parser, '<ms>' . (int) $ms . '</ms>', true);
    }

    public function read($parser, string $ms): void
    {
        self::total((float) $ms);
    }

    public function checkOut(float $ms): void
    {
        $this->sort(0.5 * $ms);
        $this->price(0.3 * $ms);
        $this->import(0.2 * $ms);
    }
}
