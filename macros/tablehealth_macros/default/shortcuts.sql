{#
  Quicker queries for the counts of a check on a large table. See checks/shortcuts.py. There are
  none by default, because a warehouse that bills by the byte is best served by one scan.
#}

{# th_rows; th_present, those with a key; th_distinct. A `whole` key has no NULL in any part. #}
{% macro shortcut_distinct(table, selected, filtered, columns, whole) %}
{% endmacro %}

{# th_rows, th_present and th_failing. `by_line` says that the pattern starts with `^` and can't match a line break. #}
{% macro shortcut_regex(table, selected, filtered, column, pattern, by_line) %}
{% endmacro %}

{# th_rows, th_present and th_failing. The parent is not large. #}
{% macro shortcut_relationships(table, selected, filtered, columns, parent, parent_columns, parents_selected) %}
{% endmacro %}

{# Proving that no key repeats is quicker than dbt's count of those that do. #}
{% macro shortcut_dbt_unique(table, selected, filtered, column) %}
select 0 as th_failing from (
{{ shortcut_distinct(table, selected, filtered, [column], true) or
  "select count(" ~ column ~ ") as th_present, count(distinct " ~ column ~ ") as th_distinct from " ~ this ~ " where " ~ selected }}
) as th_counts where th_present = th_distinct
{% endmacro %}
