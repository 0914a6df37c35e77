-- Linux's numbers for signals.
return { INT = 2, QUIT = 3, KILL = 9, TERM = 15, CONT = 18, STOP = 19 }
