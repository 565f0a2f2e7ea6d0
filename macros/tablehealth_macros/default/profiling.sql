{# The two statements that profile a table. Each reads it once. #}

{% macro profile_totals(aggregates) %}
select {% for aggregate in aggregates %}
  {{ aggregate }} as th_{{ loop.index0 }}{{ "" if loop.last else "," }}
{%- endfor %}
from {{ this }}
{% endmacro %}

{#
  A group per value of each facet, then one per parent for its orphans. In a group's row every
  other facet is NULL. The parent's key is made distinct, so that the join multiplies no row.
#}
{% macro profile_groups(facets, parents, day, most) %}
{% set count = facets | length + parents | length %}
select {% for n in range(count) %}th_{{ n }}, {% endfor %}
  count(*) as th_rows, min(th_day) as th_first, max(th_day) as th_last
from (
  select {% for facet in facets %}th_{{ loop.index0 }}, {% endfor %}
  {%- for parent in parents %}
    case when th_child{{ loop.index0 }} is not null and th_key{{ loop.index0 }} is null then 1 end
      as th_{{ facets | length + loop.index0 }},
  {%- endfor %} th_day
  from (
    select {% for facet in facets %}{{ facet }} as th_{{ loop.index0 }}, {% endfor %}
      {%- for parent in parents %}{{ parent.child }} as th_child{{ loop.index0 }}, {% endfor %}
      {{- day }} as th_day
    from {{ this }}
  ) as th_table
  {%- for parent in parents %}
  left join (
    select distinct {{ parent.key }} as th_key{{ loop.index0 }} from {{ parent.relation.sql }}
  ) as th_parent{{ loop.index0 }} on th_key{{ loop.index0 }} = th_child{{ loop.index0 }}
  {%- endfor %}
) as th_facets
group by grouping sets ({% for n in range(count) %}(th_{{ n }}){{ "" if loop.last else ", " }}{% endfor %})
limit {{ most }}
{% endmacro %}
