<?php
// Speaks the protocol of workload.h, but spends that time on each feature.

require __DIR__ . '/src/Cart.php';
require __DIR__ . '/src/Tour.php';

// Some builds lack the constant STDIN.
$input = fopen('php://stdin', 'r');
for (print "ready\n"; $ms = (int) fgets($input); print "ready\n") {
    foreach (get_class_methods(App\Tour::class) as $feature) {
        (new App\Tour())->$feature($ms);
    }
}
