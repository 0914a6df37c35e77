std = "luajit"
max_line_length = 120
exclude_files = { "build" }
self = false
files["bench-results"] = { max_line_length = 150 } -- the pages' text is in them
files["tests"] = { std = "+busted", max_line_length = 150 } -- whole messages and workloads are quoted
