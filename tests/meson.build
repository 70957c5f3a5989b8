subdir('workloads')
subdir('unit')
subdir('tools')
