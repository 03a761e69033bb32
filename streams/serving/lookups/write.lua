-- One write to the copy of one shard. Redis runs it whole, with nothing in between.
--
-- `made` tells namespaces of one name apart, and `version` is the shard's commit number. Each write
-- leaves a stamp and names the one before it, so its writer learns of anything that Redis has lost.

local versions, ids, current = unpack(KEYS)
local rankings = {unpack(KEYS, 4)}
local head = cjson.decode(ARGV[1])
local made, clearing, version, stamp = unpack(redis.call(
  'HMGET', versions, 'made', 'clearing', 'version:' .. head.shard, 'stamp:' .. head.shard))

if made and tonumber(made) > tonumber(head.made) then
  return 'superseded'
elseif made and made ~= head.made then
  redis.call('DEL', versions)
  redis.call('HSET', versions, 'made', head.made, 'clearing', '0')
  return 'clearing'
elseif clearing then -- what an earlier namespace of this name left, a page at a time
  local cursor, keys = unpack(redis.call('SCAN', clearing, 'MATCH', head.prefix .. '*', 'COUNT', 2000))
  for _, key in ipairs(keys) do
    if key ~= versions then redis.call('UNLINK', key) end
  end
  if cursor == '0' then
    redis.call('HDEL', versions, 'clearing')
  else
    redis.call('HSET', versions, 'clearing', cursor)
  end
  return 'clearing'
elseif version and tonumber(version) > tonumber(head.version) then
  return 'older'
elseif head.follows ~= '' and stamp ~= head.follows and stamp ~= head.stamp then
  return 'lost'
end

local profile = head.prefix .. 'profile:'
for _, hash in ipairs(head.erased) do
  local id = redis.call('HGET', ids, hash)
  if id then
    redis.call('DEL', profile .. id)
    for _, ranking in ipairs(rankings) do redis.call('ZREM', ranking, id) end
    redis.call('HDEL', ids, hash)
  end
end

redis.call('HSET', versions,
  'made', head.made, 'version:' .. head.shard, head.version, 'stamp:' .. head.shard, head.stamp)

local lines, start = ARGV[2], 1
local profiles, hashed = {}, {}
for i, id in ipairs(head.ids) do
  local stop = string.find(lines, '\n', start, true)
  profiles[2 * i - 1], profiles[2 * i] = profile .. id, string.sub(lines, start, stop - 1)
  hashed[2 * i - 1], hashed[2 * i] = head.hashes[i], id
  start = stop + 1
end
if #profiles > 0 then
  redis.call('MSET', unpack(profiles))
  redis.call('HSET', ids, unpack(hashed))
end

for place, ranks in ipairs(head.ranks) do
  local listed, unlisted = {}, {}
  for i, id in ipairs(head.ids) do
    if ranks[i] == cjson.null then
      unlisted[#unlisted + 1] = id
    else
      listed[#listed + 1] = ranks[i]
      listed[#listed + 1] = id
    end
  end
  if #listed > 0 then redis.call('ZADD', rankings[place], unpack(listed)) end
  if #unlisted > 0 then redis.call('ZREM', rankings[place], unpack(unlisted)) end
end

if head.current_seconds > 0 then
  redis.call('SET', current, head.made, 'EX', head.current_seconds)
else
  redis.call('DEL', current)
end
return 'written'
