/media/started:
  file.managed:
    - contents_pillar: shop:name
