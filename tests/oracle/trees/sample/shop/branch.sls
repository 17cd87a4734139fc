{% if pillar.get('cloud') %}
instance:
  cloud.present: []
{% endif %}
