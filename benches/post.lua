-- wrk's script. With no arguments it sends GET; else POST, with: API keys, body, keys, seed.
-- Each request draws one of the API keys, which have commas between them.
-- `keys` is how many distinct Idempotency-Keys to draw from, or 0 for a new one every time.

local function uuid()
  local r = math.random
  return string.format("%08x-%04x-4%03x-8%03x-%06x%06x",
    r(0, 0x7fffffff), r(0, 0xffff), r(0, 0xfff), r(0, 0xfff), r(0, 0xffffff), r(0, 0xffffff))
end

local text

function init(args)
  text = wrk.format()
  if not args[1] then return end
  local keys, mark = tonumber(args[3]), string.rep("@", 36)
  math.randomseed(tonumber(args[4]))
  local callers = {}
  for api_key in args[1]:gmatch("[^,]+") do
    callers[#callers + 1] = {wrk.format("POST", nil, {
      ["Authorization"] = "Bearer " .. api_key,
      ["Content-Type"] = "application/json",
      ["Idempotency-Key"] = mark,
    }, args[2]):match("(.*)" .. mark .. "(.*)")}
  end
  local function new_request()
    local caller = callers[math.random(#callers)]
    return caller[1] .. uuid() .. caller[2]
  end
  local pool, turn = {}, 0
  for n = 1, keys do pool[n] = new_request() end
  text = function()
    turn = turn + 1
    return keys == 0 and new_request() or pool[turn % keys + 1]
  end
end

function request()
  return type(text) == "string" and text or text()
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    '{"requests":%d,"seconds":%f,"p50_ms":%f,"p99_ms":%f,"max_ms":%f,"errors":%d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, latency.max / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
