-- Headless Chromium, kept off the network.
local process = require "tests.support.process"

local browser = {}

local function open(path, ...)
  local words = { "chromium", "--user-data-dir=" .. process.folder(), "--disable-background-networking", ... }
  for flag in ("headless disable-gpu disable-quic no-first-run disable-sync disable-component-update"):gmatch "%S+" do
    words[#words + 1] = "--" .. flag
  end
  words[#words + 1] = process.is_root and "--no-sandbox" or nil
  words[#words + 1] = "file://" .. path
  return process.check(words)
end

-- The page once its scripts have run.
function browser.dom(path)
  return open(path, "--dump-dom")
end

function browser.screenshot(path, size, picture)
  open(path, "--hide-scrollbars", "--window-size=" .. size, "--screenshot=" .. picture)
end

return browser
