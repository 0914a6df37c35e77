-- Runs busted, and removes the servers and files that the tests made, however they ended.
return function(argv)
  local process = require "tests.support.process"
  local exit = os.exit
  rawset(os, "exit", function(status)
    process.clean_up()
    exit(status)
  end)
  rawset(_G, "arg", argv)
  for _, shared in ipairs { "server", "cli" } do
    require("tests.support." .. shared) -- now, or busted would load them anew for each file
  end
  require "busted.runner" { standalone = false }
  process.clean_up()
  return 0
end
