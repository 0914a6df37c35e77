-- The functions and constants of core/api.h, which every Lua state has already read.

---@type table<string, any>
local core = require("ffi").C --[[@as any]]

return core
