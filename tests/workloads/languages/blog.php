<?php

class Post
{
    public function format(): int
    {
        for ($i = $size = 0; $i < 100000; $i++) {
            $size += $i;
        }
        return $size;
    }
}

while (true) {
    (new Post())->format();
}
