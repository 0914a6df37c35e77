-- Wipes passwords from the command line that `ps` shows.
local C = require "moonsmack.core"
local url = require "moonsmack.support.url"

local secrets = {}

---@param argv string[]
function secrets.wipe(argv)
  for index, word in ipairs(argv) do
    local spans = url.password_spans(word)
    local follows_flag = (argv[index - 1] == "-p" or argv[index - 1]:find "^%-%-[%w_-]*password$") and word:find "^[^-]"
    local first = follows_flag and 1 or word:match "^[%w_=-]-password=()" or word:match "^%-p()"
    spans[#spans + 1] = first and { first, #word }
    for _, span in ipairs(spans) do
      C.ms_hide_argument(index, span[1] - 1, span[2] - span[1] + 1)
    end
  end
end

return secrets
