<?php
// A page, or a script that takes the same from its first argument.

require __DIR__ . '/src/Cart.php';

(new App\Cart())->checkOut((float) ($_GET['ms'] ?? $argv[1]));
echo 'done';
