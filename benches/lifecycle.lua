-- wrk's script for bindings, of which every second one then gets its outcome. It takes an API key
-- and a body.

dofile(debug.getinfo(1).source:match("@(.*/)") .. "post.lua")

local start, bind, headers = init, request, {["Content-Type"] = "application/json"}
local to_report, bound = {}, 0

function init(args)
  headers["Authorization"] = "Bearer " .. args[1]
  start({args[1], args[2], 0, os.time()})
end

function request()
  local id = table.remove(to_report)
  if not id then return bind() end
  local path = "/api/v1/authorizations/" .. id .. "/outcome"
  return wrk.format("POST", path, headers, '{"status": "succeeded"}')
end

function response(_, _, body)
  local id = body:match('"authorization_id":"(auth_%x+)","status":"active"')
  if not id then return end
  bound = bound + 1
  if bound % 2 == 0 then to_report[#to_report + 1] = id end
end
