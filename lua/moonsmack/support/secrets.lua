-- Keeps passwords out of `ps`, and out of what is shown or saved.
local C = require "moonsmack.core"
local url = require "moonsmack.support.url"

local secrets = { MASK = "***" }

--- Whether the name of an option or flag suggests a secret.
---@param name string
---@return boolean
local function is_secret(name)
  name = name:lower():gsub("bypass", "")
  return (name:find "passw" or name:find "pass$" or name:find "pwd" or name:find "secret") ~= nil
end

--- The first and last byte of each password in one of a command's words.
---@param word string
---@param previous string the word before it
---@return integer[][]
local function spans_in(word, previous)
  local follows_flag = previous == "-p" or previous:find "^%-%-[%w_-]+$" and is_secret(previous)
  local first = follows_flag and word:find "^[^-]" or word:match "^%-p()"
  for name, value_at in word:gmatch "([%w_.-]+)=()" do
    first = first or is_secret(name) and not word:find "://" and value_at
  end
  return first and { { first, #word } } or url.password_spans(word)
end

---@param argv string[] from index 0
function secrets.wipe(argv)
  for index, word in ipairs(argv) do
    for _, span in ipairs(spans_in(word, argv[index - 1])) do
      C.ms_hide_argument(index, span[1] - 1, span[2] - span[1] + 1)
    end
  end
end

---@param word string
---@param previous? string
---@return string
local function masked(word, previous)
  local spans = spans_in(word, previous or "")
  for index = #spans, 1, -1 do
    word = word:sub(1, spans[index][1] - 1) .. secrets.MASK .. word:sub(spans[index][2] + 1)
  end
  return word
end

---@param words string[]
---@return string[]
function secrets.public_words(words)
  local shown = {}
  for index, word in ipairs(words) do
    shown[index] = masked(word, words[index - 1])
  end
  return shown
end

---@param name string an option's
---@param value any
---@return any
function secrets.public_value(name, value)
  if type(value) ~= "string" then
    return value
  end
  return is_secret(name) and secrets.MASK or masked(value)
end

---@param values table<string, any>
---@return table<string, any>
function secrets.public_options(values)
  local shown = {}
  for name, value in pairs(values) do
    shown[name] = secrets.public_value(name, value)
  end
  return shown
end

return secrets
