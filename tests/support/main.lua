-- Runs busted, and removes the servers and files that the tests made, however they ended.
return function(argv)
  local process = require "tests.support.process"
  rawset(_G, "arg", argv)
  for _, shared in ipairs { "server", "cli" } do
    require("tests.support." .. shared) -- now, or busted would load them anew for each file
  end
  local passed, failure = pcall(function()
    require "busted.runner" { standalone = false } -- called straight from pcall, it would exit at a failure
  end)
  process.clean_up()
  io.stderr:write(failure and tostring(failure) .. "\n" or "")
  return passed and 0 or 1
end
