<?php

function remember(array &$kept, int $mebibytes): void
{
    for ($i = 0; $i < $mebibytes * 64; $i++) {
        $kept[] = str_repeat('x', 16300 + $i % 2);
    }
}

$kept = [];
echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    remember($kept, (int) $line);
    echo "ready\n";
}
