-- A tag as a number or as a time, for ranges. Each is null if the tag is not one.
CREATE FUNCTION kp.tag_number(tag text) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN tag ~ '^\s*[-+]?([0-9]{1,30}|[0-9]{1,3}(,[0-9]{3}){1,9})(\.[0-9]{1,30})?\s*$' THEN replace(tag, ',', '')::numeric
END;

-- The year comes first. The time is the one that is written, whatever its zone.
CREATE FUNCTION kp.tag_time(tag text) RETURNS timestamp LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT make_date(part[1]::integer, 1, 1) + make_interval(
        0, coalesce(part[2]::integer, 1) - 1, 0, coalesce(part[3]::integer, 1) - 1,
        coalesce(part[4]::integer, 0), coalesce(part[5]::integer, 0), coalesce(part[6]::integer, 0)
    )
    FROM regexp_match(
        regexp_replace(trim(tag), '^([0-9]{4})([0-9]{2})([0-9]{2})$', '\1-\2-\3'),
        '^([12][0-9]{3})(?:[-/.年](1[0-2]|0?[1-9])(?:[-/.月]([12][0-9]|3[01]|0?[1-9])'
        '(?:日?[T ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?.*)?)?)?[年月日]?$'
    ) AS part
);
