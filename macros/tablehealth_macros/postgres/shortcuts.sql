{# Hashes sort far quicker than text. If no hash repeats, no key does. Otherwise this gives up. #}
{% macro shortcut_distinct(table, selected, filtered, columns, whole) %}
{% if columns | length == 1 and columns[0].type.partition("(")[0] in ("text", "character varying") and columns[0].kind == "text" %}
select count(*) as th_rows, count({{ columns[0] }}) as th_present, count({{ columns[0] }}) as th_distinct
from {{ this }} where {{ selected }}
having count(distinct hashtextextended({{ columns[0] }}, 0)) = count({{ columns[0] }})
{% endif %}
{% endmacro %}

{#
  Starting a match costs far more than running it, so the values on some pages are matched at once,
  as lines. Only where that fails are they matched one by one. That can't run in parallel, so if it
  fails often this gives up. A filter may be better served by an index.
#}
{% macro shortcut_regex(table, selected, filtered, column, pattern, by_line) %}
{% if by_line and table.paged and not filtered %}
{% set value = as_text(column) %}
{% set flags = "(?in)" if pattern.startswith("(?i)") else "(?n)" %}
{% set every_line = flags ~ "\\A(?:.*(?:" ~ pattern.removeprefix("(?i)") ~ ").*\\n)*\\Z" %}
{# The last range has no end, so every row is read whatever size the table is said to have. #}
{% set on_pages = "from " ~ this ~ " where ctid >= th_from and ctid < th_to" %}
with th_ranges as materialized (
  select cast(format('(%s,0)', th_page) as tid) as th_from,
    cast(format('(%s,0)', lead(th_page, 1, 4294967295) over (order by th_page)) as tid) as th_to
  from generate_series(0, pg_relation_size({{ literal(table.sql) }}) / cast(current_setting('block_size') as bigint), 32) as th_page
), th_batches as materialized (
  select th_from, th_to, th_rows, th_present, th_present > 0 and not (
    octet_length(th_lines) - octet_length(replace(th_lines, chr(10), '')) = th_present
    and th_lines ~ {{ literal(every_line) }}
  ) as th_doubtful
  from th_ranges cross join lateral (
    {#- A long value is left in doubt, like one that holds a line break, to bound the memory. #}
    select count(*) as th_rows, count({{ column }}) as th_present,
      string_agg(case when octet_length({{ value }}) > 2000 then chr(10) else {{ value }} end, chr(10)) || chr(10) as th_lines
    {{ on_pages }}
  ) as th_joined
)
select sum(th_rows) as th_rows, sum(th_present) as th_present, sum(case when th_doubtful then (
  select {{ count_if("not " ~ matches(value, literal(pattern))) }} {{ on_pages }}
) else 0 end) as th_failing
from th_batches
where (select count(*) from th_batches where th_doubtful) <= 1 + (select count(*) from th_batches) / 4
{% endif %}
{% endmacro %}
